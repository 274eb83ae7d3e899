<?xml version="1.0" encoding="UTF-8"?>
<rss xmlns:g="http://base.google.com/ns/1.0" version="2.0">
  <channel>
    <title>A shop</title>
    <link>https://x.example</link>
    <item>
      <g:id>T1</g:id>
      <g:item_group_id>T</g:item_group_id>
      <title>Tee - S</title>
      <description><![CDATA[Soft & <b>light</b>]]></description>
      <link>https://x.example/t</link>
      <g:image_link>https://x.example/s.jpg</g:image_link>
      <g:additional_image_link>https://x.example/1.jpg</g:additional_image_link>
      <g:additional_image_link>https://x.example/2.jpg</g:additional_image_link>
      <g:availability>in_stock</g:availability>
      <g:shipping>
        <g:country>DE</g:country>
        <g:price>4.90 EUR</g:price>
      </g:shipping>
      <g:price>15.00 EUR</g:price>
      <g:sale_price>9.00 EUR</g:sale_price>
      <g:sale_price_effective_date>2001-01-01T00:00Z/2999-01-01T00:00Z</g:sale_price_effective_date>
      <g:size>S</g:size>
      <g:product_type>Wear &gt; Tops</g:product_type>
    </item>
    <!-- <item><g:id>Gone</g:id></item> -->
    <item>
      <g:id>M</g:id>
      <g:title>Caf&#233; &amp; co</g:title>
      <g:description/>
      <g:link>https://x.example/m</g:link>
      <g:availability>out_of_stock</g:availability>
      <g:price>5.00 EUR</g:price>
    </item>
    <item>
      <g:id>T2</g:id>
      <g:item_group_id>T</g:item_group_id>
      <title>Tee - M</title>
      <description>Soft &amp; &lt;b&gt;light&lt;/b&gt;</description>
      <link>https://x.example/t</link>
      <g:image_link>https://x.example/m.jpg</g:image_link>
      <g:availability>in_stock</g:availability>
      <g:price>14.00 EUR</g:price>
      <g:size>M</g:size>
      <g:product_type>Wear > Tops</g:product_type>
    </item>
  </channel>
</rss>
